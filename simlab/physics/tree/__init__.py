"""The `warp` engine: MuJoCo's own steps for a forest of joints, with eight worlds to a vector instruction."""
