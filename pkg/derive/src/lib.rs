//! Turns one declaration of parameters into its parser and its documentation. Use it through `zester_state`.
//!
//! On a field, or on a function's parameter, `#[param(...)]` takes:
//!
//! | | |
//! |---|---|
//! | `default`, `default = EXPR` | the value when the argument is absent or null; a string literal is converted |
//! | `name = "type"` | the argument's name, where it is not the field's |
//! | `alias = "path"` | another spelling; may be repeated |
//! | `secret` | its value is kept out of the job cache, events, logs and the history |
//! | `flatten` | the parameters of another `Params` type |
//! | `variadic` | all remaining positional arguments, as a `Vec` |
//! | `rest` | all remaining named arguments, as a `Dict`; it comes last |
//!
//! `#[params(...)]` on a struct, and `#[function("name", ...)]`, take:
//!
//! | | |
//! |---|---|
//! | `unsupported = "a b"` | arguments that Salt has and we lack: giving one is an error |
//! | `no_effect = "a b"` | arguments that cannot change the outcome here, such as Windows' own |
//! | `lenient` | an unknown argument gives a warning and not an error, where Salt swallows it |
//! | `changes_other_hosts` | a function only reads this host, and still may change others |
//! | `out = "highstate"` | a function's default outputter |

mod declaration;

use proc_macro::TokenStream;
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Data, DeriveInput, Error, FnArg, ItemFn, LitStr, Pat, Token, Type};

use declaration::{Declaration, Parameter};

#[proc_macro_derive(Params, attributes(param, params))]
pub fn derive_params(input: TokenStream) -> TokenStream {
    syn::parse(input).and_then(expand_struct).unwrap_or_else(Error::into_compile_error).into()
}

/// Declares an execution function. `fn get(cx: &Context, key: String)` also yields `pub const GET: Function`.
///
/// One that changes the host, runs a command or calls other functions takes a `&Scope` in place of the `&Context`.
#[proc_macro_attribute]
pub fn function(options: TokenStream, item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(|item| expand_function(options, item)).unwrap_or_else(Error::into_compile_error).into()
}

fn expand_struct(input: DeriveInput) -> syn::Result<proc_macro2::TokenStream> {
    let Data::Struct(data) = &input.data else { return Err(Error::new_spanned(input, "expected a struct")) };
    let mut declaration = Declaration::documented_by(&input.attrs);
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("params")) {
        attribute.parse_nested_meta(|option| declaration.set(&option))?;
    }
    for field in &data.fields {
        let name = field.ident.as_ref().ok_or_else(|| Error::new_spanned(field, "expected a named field"))?;
        declaration.parameters.push(Parameter::new(name, &field.ty, &field.attrs)?);
    }
    let (name, signature) = (&input.ident, declaration.signature());
    let fields = declaration.parameters.iter().map(|parameter| {
        let (field, parser) = (&parameter.ident, parameter.parser());
        quote!(#field: #parser)
    });
    Ok(quote! {
        impl ::zester_state::Params for #name {
            fn signature() -> ::zester_state::Signature {
                #signature
            }

            #[allow(unused_variables)]
            fn parse(arguments: &mut ::zester_state::Arguments) -> ::zester_state::Result<Self> {
                Ok(Self { #(#fields),* })
            }
        }
    })
}

fn takes_context(parameter: &FnArg) -> bool {
    let FnArg::Typed(typed) = parameter else { return false };
    matches!(&*typed.ty, Type::Reference(to) if matches!(&*to.elem, Type::Path(it) if it.path.is_ident("Context")))
}

fn expand_function(options: TokenStream, mut item: ItemFn) -> syn::Result<proc_macro2::TokenStream> {
    let mut declaration = Declaration::documented_by(&item.attrs);
    let name = (|input: ParseStream| {
        let name: LitStr = input.parse()?;
        input.parse::<Option<Token![,]>>()?;
        syn::meta::parser(|option| declaration.set(&option)).parse2(input.parse()?)?;
        Ok(name)
    })
    .parse(options)?;
    for input in item.sig.inputs.iter_mut().skip(1) {
        let FnArg::Typed(typed) = input else { return Err(Error::new_spanned(input, "expected a parameter")) };
        let Pat::Ident(pattern) = &*typed.pat else { return Err(Error::new_spanned(typed, "expected a name")) };
        declaration.parameters.push(Parameter::new(&pattern.ident, &typed.ty, &std::mem::take(&mut typed.attrs))?);
    }
    let (ident, signature, outputter) = (&item.sig.ident, declaration.signature(), &declaration.outputter);
    let constant = format_ident!("{}", ident.to_string().trim_start_matches("r#").to_uppercase());
    let outputter = outputter.as_ref().map_or(quote!(None), |outputter| quote!(Some(#outputter)));
    let locals: Vec<_> = (0..declaration.parameters.len()).map(|index| format_ident!("argument{index}")).collect();
    let only_reads = item.sig.inputs.first().is_some_and(takes_context);
    let changes_nothing = only_reads && !declaration.changes_other_hosts;
    let parsers = declaration.parameters.iter().map(Parameter::parser);
    Ok(quote! {
        #[allow(clippy::too_many_arguments)]
        #item

        pub const #constant: ::zester_state::Function = {
            const SIGNATURE: fn() -> ::zester_state::Signature = || #signature;
            ::zester_state::Function {
                name: #name,
                outputter: #outputter,
                signature: SIGNATURE,
                only_reads: #only_reads,
                changes_nothing: #changes_nothing,
                call: |context, arguments| {
                    #(let #locals = #parsers;)*
                    arguments.finish(SIGNATURE, context)?;
                    #ident(context, #(#locals),*).map(::core::convert::Into::into)
                },
            }
        };
    })
}
