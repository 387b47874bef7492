"""Tasks, and what turns any of them into Gymnasium environments with snapshots."""
