//! Prints the definitions of a large estate, for the browser tests.

fn main() {
    println!("{}", lagomorph_tests::estate::services(10_000));
}
