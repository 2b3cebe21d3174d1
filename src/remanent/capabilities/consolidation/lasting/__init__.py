"""The answerer `rules`: small learned classifiers that pick the sentences worth keeping, and compare two statements.

`training/` in the repository holds their data, and `python -m training.fit` makes `weights.safetensors` from it.
"""
