"""The stages that search the text itself. Each adds signals, whose weights are in `weights.json`."""
