//! The check character, for any alphabet. Over the digits 0-9 it is Luhn's, which payment cards have.
//!
//! From the right, every other digit is doubled, and the check character brings the sum to a multiple of the radix.
//! Luhn adds the carry of a doubled digit. With an odd radix that would give two digits one weight, so it is dropped.
//! Doubling is one to one, so any single wrong character changes the sum. So does a swap of neighbours, unless the radix
//! is even and they are its first and last digit.

use super::alphabet::Alphabet;
use super::modulus::Modulus;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckCharacter {
    pub alphabet: Alphabet,
    radix: Modulus,
    /// What each ASCII character adds to the sum, doubled and plain.
    weights: Box<[[u8; 2]; 128]>,
}

impl CheckCharacter {
    pub fn new(alphabet: &Alphabet) -> Self {
        let (radix, mut weights) = (alphabet.radix(), Box::new([[0; 2]; 128]));
        for (character, digit) in alphabet.digits().bytes().zip(0..) {
            let carry = u64::from(radix.is_multiple_of(2) && 2 * digit >= radix);
            weights[usize::from(character)] = [(2 * digit % radix + carry) as u8, digit as u8];
        }
        Self { alphabet: alphabet.clone(), radix: Modulus::new(radix), weights }
    }

    /// For a code of the alphabet's characters.
    #[inline]
    pub fn of(&self, code: &[u8]) -> u8 {
        let weight = |(place, character): (usize, &u8)| self.weights[usize::from(character % 128)][place % 2];
        let (_, rest) = self.radix.div_rem(code.iter().rev().enumerate().map(weight).map(u64::from).sum());
        self.alphabet.digits().as_bytes()[if rest == 0 { 0 } else { (self.radix.value - rest) as usize }]
    }
}
