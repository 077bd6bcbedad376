"""One module for each library whose arrays and frames are read, imported when first needed."""
