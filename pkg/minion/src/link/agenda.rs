//! The questions that a job has asked or is likely to, so that one exchange can answer many.
//!
//! Every answer comes from the master during the job. The first that the job uses holds until its end.

use indexmap::IndexMap;

use super::habits::Habits;
use super::questions::{Answer, Question};

/// The most questions in one exchange.
const WIDEST: usize = 1000;
/// The most just after a doubt. Another may follow soon, and waste all that was asked ahead.
const NARROWEST: usize = 12;
const WIDENING: usize = 8;

enum Entry {
    Open,
    Ahead(Answer),
    Used(Answer),
}

pub(super) struct Agenda {
    /// In the order in which they are expected.
    entries: IndexMap<Question, Entry>,
    /// The positions of those that were answered ahead.
    ahead: Vec<usize>,
    width: usize,
    /// What the width can grow to.
    widest: usize,
    has_plan: bool,
    habits: Habits,
}

impl Agenda {
    pub fn new(habits: Habits) -> Self {
        Self { entries: IndexMap::new(), ahead: Vec::new(), width: WIDEST, widest: WIDEST, has_plan: false, habits }
    }

    /// The first call is for the job's plan, which brings in what that plan needed the last time.
    pub fn expect(&mut self, questions: Vec<Question>) {
        self.width = self.width.max(questions.len().min(self.widest));
        if !std::mem::replace(&mut self.has_plan, true) {
            let habitual = self.habits.recall(&questions);
            self.add(habitual);
        }
        self.add(questions);
    }

    fn add(&mut self, questions: Vec<Question>) {
        questions.into_iter().for_each(|question| _ = self.entries.entry(question).or_insert(Entry::Open));
    }

    /// The answer, if the master has given it. From now on it counts as used.
    pub fn answer(&mut self, question: &Question) -> Option<Answer> {
        match self.entries.get(question)? {
            Entry::Open => None,
            Entry::Used(answer) => Some(answer.clone()),
            Entry::Ahead(answer) => Some(answer.clone()).inspect(|answer| self.settle(question, answer.clone())),
        }
    }

    /// Keeps an answer that the job has been given.
    pub fn settle(&mut self, question: &Question, answer: Answer) {
        if !matches!(self.entries.insert(question.clone(), Entry::Used(answer)), Some(Entry::Used(_))) {
            self.habits.note(question);
        }
    }

    /// The open questions that are expected after this one.
    pub fn companions(&mut self, question: &Question) -> Vec<Question> {
        if self.entries.is_empty() && !self.has_plan {
            let habitual = self.habits.recall(std::slice::from_ref(question));
            self.add(habitual);
        }
        let later = self.entries.get_index_of(question).and_then(|position| self.entries.get_range(position + 1..));
        let open = later.into_iter().flatten().filter(|(_, entry)| matches!(entry, Entry::Open));
        let companions = open.take(self.width - 1).map(|(question, _)| question.clone()).collect();
        self.width = (self.width * WIDENING).min(self.widest);
        companions
    }

    pub fn stop_guessing(&mut self) {
        (self.width, self.widest) = (1, 1);
    }

    pub fn keep_ahead(&mut self, question: Question, answer: Answer) {
        self.ahead.push(self.entries.insert_full(question, Entry::Ahead(answer)).0);
    }

    pub fn doubt(&mut self, name: Option<&str>) {
        let entries = &mut self.entries;
        self.ahead.retain(|position| match entries.get_index_mut(*position) {
            Some((question, entry @ Entry::Ahead(_))) if name.is_none_or(|name| question.concerns(name)) => {
                *entry = Entry::Open;
                false
            }
            other => matches!(other, Some((_, Entry::Ahead(_)))),
        });
        if name.is_none() && !self.entries.is_empty() {
            self.width = NARROWEST.min(self.widest);
        }
    }
}
