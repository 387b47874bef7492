"""The calls that users make, which the commands are thin shells on."""
