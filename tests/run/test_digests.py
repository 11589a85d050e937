import hashlib

from linkwright.run.history import digests


def test_a_file_that_changes_after_its_early_hash_is_hashed_again(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(b"id\n1\n")
    digests.begin([str(path)])
    assert digests._begun[path].result()["sha256"] == hashlib.sha256(b"id\n1\n").hexdigest()
    path.write_bytes(b"id\n1\n2\n")
    assert digests.digest(path)["sha256"] == hashlib.sha256(b"id\n1\n2\n").hexdigest()
