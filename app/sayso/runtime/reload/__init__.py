"""Putting a changed configuration in force while runs go on."""
