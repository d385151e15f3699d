"""The steps: plain functions from handles and a part of the spec to a frozen result.

A step imports its heavy libraries inside itself, so that a cached run loads none.
"""
