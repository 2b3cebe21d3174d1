"""Learning how useful memory has been: the log of recalls, ratings of records, and calibration.

*Calibration* compares each author's stated confidence with how often their claims turned out to be right.
"""
