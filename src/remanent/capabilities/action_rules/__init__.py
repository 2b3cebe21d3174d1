"""Rules about what an agent may do: run a command, write a file, reach a host or start a process.

The rules are stored in a space's policy, and are signed with it.
"""
