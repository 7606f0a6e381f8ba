use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

/// One value of each type, made on first use.
#[derive(Default)]
pub(crate) struct Scratch(RefCell<Vec<Rc<dyn Any>>>);

impl Scratch {
    pub(crate) fn get<T: Any + Default>(&self) -> Rc<T> {
        let kept = self.0.borrow().iter().find_map(|kept| kept.clone().downcast().ok());
        kept.unwrap_or_else(|| {
            let fresh = Rc::new(T::default());
            self.0.borrow_mut().push(fresh.clone());
            fresh
        })
    }
}
