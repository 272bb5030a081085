//! Lists of names as arguments.

/// Some names, in any of the ways that a list of text is written: `&["a", "b"]`, `&[]`, a slice or a `Vec`, of `&str` or of `String`.
///
/// A bound such as `IntoIterator<Item: AsRef<str>>` would leave the compiler with no type for `&[]`.
pub trait Names {
    /// The names, in order.
    fn into_names(self) -> Vec<String>;
}

impl<S: AsRef<str>> Names for &[S] {
    fn into_names(self) -> Vec<String> {
        self.iter().map(|name| name.as_ref().to_owned()).collect()
    }
}

impl<S: AsRef<str>> Names for &Vec<S> {
    fn into_names(self) -> Vec<String> {
        self.as_slice().into_names()
    }
}

impl<S: AsRef<str>> Names for Vec<S> {
    fn into_names(self) -> Vec<String> {
        self.as_slice().into_names()
    }
}

/// One implementation for every length would overlap that for the empty array, which has to name its type.
macro_rules! for_arrays {
    ($(impl$(<$text:ident>)? for $array:ty;)*) => {$(
        impl$(<$text: AsRef<str>>)? Names for $array {
            fn into_names(self) -> Vec<String> {
                self.as_slice().into_names()
            }
        }
    )*};
    ($($length:literal)*) => {
        for_arrays! { $(impl<S> for [S; $length]; impl<S> for &[S; $length];)* }
    };
}

for_arrays! { impl for [&str; 0]; impl for &[&str; 0]; }
for_arrays!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
