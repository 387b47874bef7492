"""Speed, measured side by side with a peer in one run. Run `python -m benchmarks [NAME...]` on an idle machine."""
