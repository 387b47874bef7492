"""Tasks in which grippers handle a cable among fixtures, and the parts that they are built from."""
