"""What a lane's author works with: systems, cases and findings."""
