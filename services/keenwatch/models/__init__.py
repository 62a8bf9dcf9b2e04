"""Model families and engines behind one narrow interface. Needs only torch, transformers and numpy."""
