/// Declares the `wait` form of a state: it takes the same arguments, and acts only when a watched state changed.
#[macro_export]
macro_rules! waiting {
    ($(#[doc = $doc:literal])* $name:ident for $eager:ty) => {
        $(#[doc = $doc])*
        #[derive(Params)]
        #[params(lenient)]
        pub struct $name {
            #[param(flatten)]
            eager: $eager,
        }

        impl State for $name {
            type Change = <$eager as State>::Change;
            const AUDITABLE: bool = false;

            fn check(&self, _: &Context) -> Result<Check<Self::Change>> {
                Ok(Check::holds(""))
            }

            fn apply(&self, change: Self::Change, cx: &Context, host: Writer) -> Result<Report> {
                self.eager.apply(change, cx, host)
            }

            fn react(&self, cx: &Context) -> Result<Option<Check<Self::Change>>> {
                self.eager.check(cx).map(Some)
            }
        }
    };
}
