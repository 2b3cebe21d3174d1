"""`remanent ui`: a page for people, on the same operations as every other surface."""
