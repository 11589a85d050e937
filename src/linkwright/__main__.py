from linkwright.cli.main import main

main()
