"""Users' text for LaTeX. Its commands need no package, so the text compiles in any document."""

# ruff: noqa: RUF001 (its tables hold the letters and signs that look like others)

import unicodedata

_MARKUP = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
    "\r": " ",
}
_COMMANDS = """
    α alpha β beta γ gamma δ delta ε epsilon ζ zeta η eta θ theta ι iota κ kappa λ lambda μ mu ν nu
    ξ xi π pi ρ rho ς varsigma σ sigma τ tau υ upsilon φ phi χ chi ψ psi ω omega ϑ vartheta ϕ phi
    ϵ epsilon Γ Gamma Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma Υ Upsilon Φ Phi Ψ Psi Ω Omega
    ≤ leq ≥ geq ⩽ leq ⩾ geq ≠ neq ≈ approx ≡ equiv ∼ sim ≃ simeq ≅ cong ∝ propto ≪ ll ≫ gg
    × times ∓ mp ⋅ cdot ∙ bullet ∗ ast ∘ circ ⊕ oplus ⊗ otimes ∑ sum ∏ prod ∫ int √ surd ∂ partial
    ∇ nabla ∆ Delta ∞ infty ℓ ell ℏ hbar ∠ angle ⊥ perp ∥ parallel ∣ mid ∈ in ∉ notin ⊂ subset
    ⊃ supset ⊆ subseteq ⊇ supseteq ∩ cap ∪ cup ∅ emptyset ⌀ oslash ∧ wedge ∨ vee ∀ forall ∃ exists
    ↔ leftrightarrow ⇒ Rightarrow ⇐ Leftarrow ⇔ Leftrightarrow
"""
_WORDS = _COMMANDS.split()
_MATHS = {sign: f"\\{name}" for sign, name in zip(_WORDS[::2], _WORDS[1::2], strict=True)}
_MATHS |= {"<": "<", ">": ">", "|": "|", "−": "-", "′": "'", "″": "''", "∕": "/"}
_LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


def latex_text(text: str) -> str:
    """Text that LaTeX will not read as markup, with Greek letters and signs as its commands."""
    return "".join(map(_escaped, unicodedata.normalize("NFC", text)))


def _escaped(character: str) -> str:
    if character in _MARKUP:
        return _MARKUP[character]
    if character in _MATHS:
        return f"${_MATHS[character]}$"
    if character in _LIKE_LATIN:
        return _LIKE_LATIN[character]
    plain = unicodedata.normalize("NFKC", character)
    if ord(character) < 256 or plain == character:  # LaTeX reads Latin-1, such as ² and ±, itself
        return character
    if script := _SCRIPTS.get(unicodedata.decomposition(character).split()[0]):
        return f"{script}{{{latex_text(plain)}}}"
    return latex_text(plain)  # such as ℃, or a thin space
