//! The rules for requests that listeners and connectors both take.

macro_rules! rule_methods {
    ($connection:ty) => {
        impl $connection {
            /// Answers 414 to a query of more than `bytes`. Default: only the head's limit applies.
            pub fn max_query_size(mut self, bytes: usize) -> Self {
                self.0.rules.max_query_size = Some(bytes);
                self
            }

            /// Answers 400 if a query and a URL-encoded form together have more parameters.
            pub fn max_parameter_count(mut self, count: usize) -> Self {
                self.0.rules.max_parameter_count = Some(count);
                self
            }

            /// Compresses responses of these media types with gzip. `text/*` is one too.
            #[cfg(feature = "compression")]
            pub fn compress(mut self, media_types: impl IntoIterator<Item: Into<String>>) -> Self {
                self.0.rules.compressed_types.extend(media_types.into_iter().map(Into::into));
                self
            }
        }
    };
}

rule_methods!(super::Listener);
#[cfg(feature = "reverse")]
rule_methods!(super::Connector);
