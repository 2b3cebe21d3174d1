"""Project memory: efforts, the records that belong to them, their summaries, and citations of code.

An *effort* is a unit of work. Decisions, issues, findings, constraints and risks belong to one. A *compaction* is a
summary of an effort. An *anchor* is a citation of code, written as path#symbol@commit.
"""
