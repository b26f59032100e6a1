"""`streamlearn run`: the engine between a broker and a store, watched over HTTP."""
