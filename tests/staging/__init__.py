"""Tests of the branches and loops that both ways in share."""
