"""Genomes (trees and linear programs), their vocabulary, and rules as expressions and text."""
