//! Lets a higher layer keep state for each pool, in a type that this layer cannot name.

use std::any::Any;
use std::sync::OnceLock;

#[derive(Default)]
pub struct TypedSlot(OnceLock<Box<dyn Any + Send + Sync>>);

impl TypedSlot {
    /// Returns the value, which is made at first use.
    pub fn get<T: Any + Default + Send + Sync>(&self) -> &T {
        let value = self.0.get_or_init(|| Box::<T>::default());
        value.downcast_ref().expect("each slot is used for one type")
    }
}
