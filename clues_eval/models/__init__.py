"""What methods are made of. Each folder is one family; the modules beside them are shared."""
