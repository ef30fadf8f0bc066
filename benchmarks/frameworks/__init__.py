"""Tiny jobs on real frameworks, each with one fault: is the advice right, and does it work?"""
