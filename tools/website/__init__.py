"""The course as a static website, from the committed notebooks and docs: python launch.py site"""
