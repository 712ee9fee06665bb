"""Decision trees and lists of rules."""
