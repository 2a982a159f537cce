"""Measures whether a turn loop lives one life across reboots and kills."""
