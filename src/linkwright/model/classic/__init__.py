"""The estimators of Samuels (2012) and of Armstrong and Saleh, as factors, starts and constraints of the one model.

Class 0 of a mixture is the matches, class 1 the main class of non-matches, and any others are non-matches too.
"""
