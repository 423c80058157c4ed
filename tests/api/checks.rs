//! Each macro turns a declaration into code that compiles only while the declaration is true.
//!
//! Values pass through a tuple on their way out, because no coercion reaches inside one.

use std::{
    fmt::Debug,
    hash::Hash,
    panic::{RefUnwindSafe, UnwindSafe},
};

use serde::{Serialize, de::DeserializeOwned};

/// A value of any type. Nothing here is ever run.
pub fn any<T>() -> T {
    unreachable!()
}

/// Two paths name one type.
macro_rules! same {
    ($one:ty, $other:ty) => {
        const _: std::marker::PhantomData<$one> = std::marker::PhantomData::<$other>;
    };
}

/// A type implements these traits.
macro_rules! implements {
    ($subject:ty: $($bounds:tt)+) => {
        const _: () = {
            fn require<T: $($bounds)+>() {}
            let _ = require::<$subject>;
        };
    };
}

/// A struct has these public fields, and perhaps more.
macro_rules! fields {
    ($name:ty { $($field:tt: $type:ty),+ $(,)? }) => {
        const _: fn(&mut $name) = |it| {
            $(
                let field = (&mut it.$field,);
                let _: (&mut $type,) = field;
            )+
        };
    };
}

/// A struct has these fields and no more, so a literal makes one.
macro_rules! literal {
    ($name:ty { $($field:tt: $type:ty),+ $(,)? }) => {
        fields! { $name { $($field: $type),+ }}
        const _: () = {
            type It = $name;
            let _ = || It { $($field: any()),+ };
        };
    };
}

/// An enum has these variants with exactly these fields, and perhaps more variants.
macro_rules! variants {
    ($name:ty {
        $($variant:ident $(($($item:ty),+))? $({ $($field:ident: $type:ty),+ })?),+ $(,)?
    }) => {
        const _: fn() = || {
            type It = $name;
            let _: &[It] = &[
                $(It::$variant $(($(any::<$item>()),+))? $({ $($field: any::<$type>()),+ })?),+
            ];
        };
    };
}

/// An enum has these variants and no more, so a match needs no wildcard.
macro_rules! exhaustive {
    ($name:ty { $($variant:ident $(($($item:tt)+))? $({ $($field:tt)+ })?),+ $(,)? }) => {
        variants! { $name { $($variant $(($($item)+))? $({ $($field)+ })?),+ }}
        const _: fn($name) = |it| {
            type It = $name;
            match it {
                $(It::$variant { .. } => {})+
            }
        };
    };
}

/// A type or a module has these functions. `it` stands for `self`, and generics are in brackets.
/// The future of an `async fn` is `Send`; that of a `local async fn` need not be.
macro_rules! functions {
    ($owner:path:
        $($($word:ident)+ $([$($generics:tt)+])? ($($inputs:tt)*) $(-> $output:ty)?;)+
    ) => {$(
        const _: () = {
            use $owner as Subject;
            function!($($word)+ [$($($generics)+)?] ($($inputs)*) -> ($($output)?));
        };
    )+};
}

macro_rules! function {
    (local async fn $name:ident [$($generics:tt)*] $inputs:tt -> $output:tt) => {
        function!(@future [] $name [$($generics)*] $inputs -> $output);
    };
    (async fn $name:ident [$($generics:tt)*] $inputs:tt -> $output:tt) => {
        function!(@future [+ Send] $name [$($generics)*] $inputs -> $output);
    };
    (const fn $name:ident [$($generics:tt)*] $inputs:tt -> $output:tt) => {
        function!(@call [const] $name [$($generics)*] $inputs -> $output);
    };
    (fn $name:ident [$($generics:tt)*] $inputs:tt -> $output:tt) => {
        function!(@call [] $name [$($generics)*] $inputs -> $output);
    };
    (@future [$($bound:tt)*] $name:ident $generics:tt $inputs:tt -> $output:ty) => {
        function!(@call [] $name $generics $inputs -> impl Future<Output = $output> $($bound)*);
    };
    (@call [$($const:tt)?] $name:ident [$($generics:tt)*] ($($input:ident: $type:ty),* $(,)?)
        -> $output:ty) => {
        #[allow(unused_parens, clippy::let_and_return)]
        $($const)? fn $name<$($generics)*>($($input: $type),*) -> ($output,) {
            let returned = (Subject::$name($($input),*),);
            returned
        }
    };
}

/// Names a set of traits.
macro_rules! sets {
    ($($name:ident = [$($bounds:tt)+];)+) => {$(
        pub trait $name: $($bounds)+ {}
        impl<T: $($bounds)+> $name for T {}
    )+};
}

sets! {
    Threads = [Send + Sync + Unpin];
    Auto = [Threads + UnwindSafe + RefUnwindSafe];
    Data = [Clone + Debug + Eq];
    Key = [Ord + Hash];
    Serde = [Serialize + DeserializeOwned];
    Fault = [std::error::Error];
}
