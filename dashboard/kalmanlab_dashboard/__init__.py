"""The Kalman Lab dashboard: pages that draw the engine's studies."""
