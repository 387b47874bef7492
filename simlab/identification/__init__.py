"""From an arm's log to its dynamics: the regressor, the fit, the exported models and the report."""
