use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Expr, ExprLit, Ident, Lit, LitStr, Meta, Token, Type};

#[derive(Default)]
pub struct Declaration {
    doc: String,
    unsupported: Vec<String>,
    no_effect: Vec<String>,
    lenient: bool,
    pub changes_other_hosts: bool,
    pub outputter: Option<String>,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub ident: Ident,
    /// The name, then its aliases.
    names: Vec<String>,
    doc: String,
    ty: Type,
    role: Role,
    is_secret: bool,
}

enum Role {
    Plain,
    /// The expression, and how the documentation shows it.
    Defaulted(TokenStream, String),
    Flatten,
    Variadic,
    Rest,
}

fn doc(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned()).collect::<Vec<_>>().join("\n")
}

fn key(option: &ParseNestedMeta) -> String {
    option.path.to_token_stream().to_string()
}

fn text(option: &ParseNestedMeta) -> syn::Result<String> {
    Ok(option.value()?.parse::<LitStr>()?.value())
}

impl Declaration {
    pub fn documented_by(attributes: &[Attribute]) -> Self {
        Self { doc: doc(attributes), ..Self::default() }
    }

    pub fn set(&mut self, option: &ParseNestedMeta) -> syn::Result<()> {
        match key(option).as_str() {
            "unsupported" => self.unsupported.extend(text(option)?.split_whitespace().map(str::to_owned)),
            "no_effect" => self.no_effect.extend(text(option)?.split_whitespace().map(str::to_owned)),
            "lenient" => self.lenient = true,
            "changes_other_hosts" => self.changes_other_hosts = true,
            "out" => self.outputter = Some(text(option)?),
            _ => return Err(option.error("unknown option")),
        }
        Ok(())
    }

    pub fn signature(&self) -> TokenStream {
        let Self { doc, unsupported, no_effect, lenient, .. } = self;
        let parameters = self.parameters.iter().map(Parameter::description);
        quote!(::zester_state::Signature::new(#doc, &[#(#unsupported),*], &[#(#no_effect),*], #lenient) #(#parameters)*)
    }
}

impl Parameter {
    pub fn new(ident: &Ident, ty: &Type, attributes: &[Attribute]) -> syn::Result<Self> {
        let mut names = vec![ident.to_string().trim_start_matches("r#").to_owned()];
        let (mut role, mut is_secret) = (Role::Plain, false);
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("param")) {
            attribute.parse_nested_meta(|option| {
                match key(&option).as_str() {
                    "name" => names[0] = text(&option)?,
                    "alias" => names.push(text(&option)?),
                    "default" => role = default(&option, ty)?,
                    "secret" => is_secret = true,
                    "flatten" => role = Role::Flatten,
                    "variadic" => role = Role::Variadic,
                    "rest" => role = Role::Rest,
                    _ => return Err(option.error("unknown option")),
                }
                Ok(())
            })?;
        }
        Ok(Self { ident: ident.clone(), names, doc: doc(attributes), ty: ty.clone(), role, is_secret })
    }

    pub fn parser(&self) -> TokenStream {
        let (names, parser) = (&self.names, self.plain_parser());
        if self.is_secret { quote!({ arguments.note_secret(&[#(#names),*]); #parser }) } else { parser }
    }

    fn plain_parser(&self) -> TokenStream {
        let Self { names, ty, .. } = self;
        match &self.role {
            Role::Plain => quote!(arguments.required::<#ty>(&[#(#names),*])?),
            Role::Defaulted(default, _) => quote!(match arguments.optional::<#ty>(&[#(#names),*])? {
                Some(given) => given,
                None => #default,
            }),
            Role::Flatten => quote!(<#ty as ::zester_state::Params>::parse(arguments)?),
            Role::Variadic => quote!(arguments.variadic(&[#(#names),*])?),
            Role::Rest => quote!(arguments.rest()),
        }
    }

    fn description(&self) -> TokenStream {
        let (description, secret) = (self.plain_description(), self.is_secret.then(|| quote!(.secret())));
        quote!(#description #secret)
    }

    fn plain_description(&self) -> TokenStream {
        let Self { names, doc, ty, .. } = self;
        match &self.role {
            Role::Plain => quote!(.parameter::<#ty>(&[#(#names),*], #doc, None)),
            Role::Defaulted(_, shown) => quote!(.parameter::<#ty>(&[#(#names),*], #doc, Some(#shown))),
            Role::Flatten => quote!(.including(<#ty as ::zester_state::Params>::signature())),
            Role::Variadic => quote!(.open_ended(&[#(#names),*], #doc, "any number of values")),
            Role::Rest => quote!(.open_ended(&[#(#names),*], #doc, "any other named arguments")),
        }
    }
}

fn default(option: &ParseNestedMeta, ty: &Type) -> syn::Result<Role> {
    if !option.input.peek(Token![=]) {
        let shown = if ty.to_token_stream().to_string() == "bool" { "false" } else { "" };
        return Ok(Role::Defaulted(quote!(::core::default::Default::default()), shown.to_owned()));
    }
    Ok(match option.value()?.parse()? {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
            Role::Defaulted(quote!(::zester_state::convert::<#ty>("default", &#text.into())?), text.value())
        }
        expression => Role::Defaulted(quote!(#expression), expression.to_token_stream().to_string().replace(' ', "")),
    })
}
