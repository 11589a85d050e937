"""Clerical review: its queues, its workbooks and its page."""
