"""`remanent ui`: a web page for people, which calls the same operations as every other surface."""
