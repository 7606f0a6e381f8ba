//! Which accepted minions a target names.

use std::collections::BTreeSet;
use std::sync::Arc;

use zester_target::{Kind, Subject, Target};
use zester_value::{Dict, Value};
use zester_wire::{MinionId, Targeting};

use crate::roster::Minion;
use crate::store::Data;
use crate::{Master, Result};

/// How to count a minion whose grains or pillar the target needs and the master has not seen.
#[derive(Clone, Copy, PartialEq)]
pub enum Unknown {
    /// For a job: each minion decides for itself whether to run it.
    Matches,
    /// Wherever the answer is acted on as it is.
    DoesNotMatch,
}

/// A minion's target compares pillar exactly, or it could guess another's secret letter by letter.
pub fn without_pillar_patterns(targeting: Targeting) -> Targeting {
    let kind = match targeting.kind.to_lowercase().as_str() {
        "pillar" | "pillar_pcre" => "pillar_exact".into(),
        "compound" => "compound_pillar_exact".into(),
        other => other.into(),
    };
    Targeting { kind, ..targeting }
}

impl Master {
    /// Whether more than a minion's id decides that it matches.
    pub(crate) fn needs_minion_data(&self, targeting: &Targeting) -> Result<bool> {
        let target = self.parse_target(targeting)?;
        Ok(target.reads_grains() || target.reads_pillar())
    }

    /// Sorted by id. Blocks.
    pub(crate) fn matching(&self, targeting: &Targeting, unknown: Unknown) -> Result<Vec<Arc<Minion>>> {
        self.matching_among(self.roster.all(), targeting, unknown)
    }

    pub(crate) fn matching_among(
        &self,
        minions: Vec<Arc<Minion>>,
        targeting: &Targeting,
        unknown: Unknown,
    ) -> Result<Vec<Arc<Minion>>> {
        let target = self.parse_target(targeting)?;
        let (reads_grains, reads_pillar, nothing) = (target.reads_grains(), target.reads_pillar(), Dict::new());
        let snapshot = (reads_grains || reads_pillar).then(|| self.store.snapshot()).transpose()?;
        let ids: Vec<_> = minions.iter().filter(|_| snapshot.is_some()).map(|minion| minion.id.clone()).collect();
        let [mut grains, mut pillars] = [(Data::Grains, reads_grains), (Data::Pillar, reads_pillar)]
            .map(|(data, is_read)| snapshot.as_ref().filter(|_| is_read).map(|snapshot| snapshot.data(data, &ids)));
        let mut found = Vec::new();
        for minion in minions {
            let [grains, pillar] =
                [&mut grains, &mut pillars].map(|values| match values.as_mut().and_then(Iterator::next) {
                    Some(value) => value.map(|value| value.as_ref().and_then(Value::as_dict).cloned()),
                    None => Ok(Some(nothing.clone())),
                });
            let matches = match grains?.zip(pillar?) {
                Some((grains, pillar)) => {
                    target.matches(&Subject { id: minion.id.as_str(), grains: &grains, pillar: &pillar })
                }
                None => unknown == Unknown::Matches,
            };
            found.extend(matches.then_some(minion));
        }
        Ok(found)
    }

    fn parse_target(&self, Targeting { expression, kind, delimiter }: &Targeting) -> Result<Target> {
        Ok(Target::from_value(expression, kind.parse()?, &self.settings.nodegroups, delimiter)?)
    }

    /// The names in the target's lists that no accepted key has, sorted.
    pub(crate) fn unknown_names(&self, targeting: &Targeting) -> Result<Vec<MinionId>> {
        let target = self.parse_target(targeting)?;
        let listed = target.listed_ids().into_iter().map(str::parse).collect::<Result<BTreeSet<MinionId>, _>>()?;
        Ok(listed.into_iter().filter(|id| !self.roster.has(id)).collect())
    }

    /// The target as minions need it: they do not know the nodegroups, and Salt's want a list as a list.
    pub(crate) fn for_minions(&self, targeting: &Targeting) -> Result<Targeting> {
        let Some(text) = targeting.expression.as_str() else { return Ok(targeting.clone()) };
        let expand = |text: &str| Target::expand_nodegroups(text, &self.settings.nodegroups).map(Value::from);
        let (expression, kind) = match targeting.kind.parse()? {
            Kind::Nodegroup => (expand(&format!("N@{text}"))?, Kind::Compound),
            Kind::Compound if text.contains("N@") => (expand(text)?, Kind::Compound),
            Kind::List => (text.split(',').map(str::trim).collect(), Kind::List),
            _ => return Ok(targeting.clone()),
        };
        Ok(Targeting { expression, kind: kind.name().into(), delimiter: targeting.delimiter.clone() })
    }
}
