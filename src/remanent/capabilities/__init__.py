"""One package for each feature that is built on the core. `remanent.memory` lists them."""
