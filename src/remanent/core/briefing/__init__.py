"""What a model is shown without asking for it: by `brief`, and so by the hooks and the adapters.

A line is one memory, with whose words it holds, its date and a short id. The standing part is the same for any prompt.
"""
