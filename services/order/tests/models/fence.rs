//! The fence at `drawAt`: two entrants, a replica that fences (as often as it likes), an operator and a clock.

use stateright::{Checker, Model, Property};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Safeguard {
    /// An entry holds its draw's row lock until it commits, and the fence needs that lock.
    RowLock,
    /// `202` is said after the commit.
    DurableFirst,
    /// Nobody is added between `drawAt` and the fence.
    RefuseWhenDue,
    /// Only stock's word starts the fence, since order's copy of `drawAt` may be old.
    AskStock,
    /// `drawAt` cannot be moved once it has passed.
    FixedOnceDue,
    /// A second fence changes nothing.
    FenceOnce,
    /// The beacon's value is taken only after the digest.
    DigestFirst,
}

/// The safeguard that is left out.
struct Fence(Option<Safeguard>);

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
struct State {
    now: u8,
    draw_at: u8,
    orders_draw_at: u8,
    stock_has_closed: bool,
    entrants: [Entrant; 2],
    /// Who is stored, in the order of their numbers.
    stored: Vec<usize>,
    fence: Option<usize>,
    digest: Option<Vec<usize>>,
    has_beacon_value: bool,
    joined_knowing_the_seed: bool,
}

#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq)]
struct Entrant {
    /// When its transaction judged it.
    judged_at: Option<u8>,
    is_writing: bool,
    was_told_yes: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Tick,
    MoveDrawAt,
    AskStock,
    Fence,
    PublishDigest,
    GiveBeaconValue,
    Begin(usize),
    Commit(usize),
    Crash(usize),
}

impl Fence {
    fn has(&self, safeguard: Safeguard) -> bool {
        self.0 != Some(safeguard)
    }
}

impl Model for Fence {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        vec![State { draw_at: 1, orders_draw_at: 1, ..State::default() }]
    }

    fn actions(&self, _: &State, steps: &mut Vec<Step>) {
        steps.extend([Step::Tick, Step::MoveDrawAt, Step::AskStock, Step::Fence, Step::PublishDigest]);
        steps.extend((0..2).flat_map(|who| [Step::Begin(who), Step::Commit(who), Step::Crash(who)]));
        steps.push(Step::GiveBeaconValue);
    }

    fn next_state(&self, state: &State, step: Step) -> Option<State> {
        use Safeguard::*;
        let mut it = state.clone();
        let is_locked = self.has(RowLock) && it.entrants.iter().any(|entrant| entrant.is_writing);
        let is_due_for_order = it.now >= it.orders_draw_at;
        match step {
            Step::Tick if it.now < 3 => it.now += 1,
            Step::MoveDrawAt if it.draw_at < 3 && (it.now < it.draw_at || !self.has(FixedOnceDue)) => it.draw_at += 1,
            Step::AskStock => {
                it.stock_has_closed |= it.now >= it.draw_at;
                it.orders_draw_at = it.draw_at;
            }
            Step::Fence if !is_locked && (it.fence.is_none() || !self.has(FenceOnce)) => {
                (if self.has(AskStock) { it.stock_has_closed } else { is_due_for_order }).then_some(())?;
                it.fence = Some(it.stored.len());
            }
            Step::PublishDigest if it.digest.is_none() => it.digest = Some(it.stored[..it.fence?].to_vec()),
            Step::GiveBeaconValue if it.digest.is_some() || !self.has(DigestFirst) => it.has_beacon_value = true,
            Step::Begin(who) if it.entrants[who].judged_at.is_none() && !is_locked => {
                (it.fence.is_some() || !is_due_for_order || !self.has(RefuseWhenDue)).then_some(())?;
                it.entrants[who] =
                    Entrant { judged_at: Some(it.now), is_writing: true, was_told_yes: !self.has(DurableFirst) };
                it.joined_knowing_the_seed |= it.has_beacon_value && it.fence.is_none();
            }
            Step::Commit(who) if it.entrants[who].is_writing => {
                it.stored.push(who);
                it.entrants[who] = Entrant { is_writing: false, was_told_yes: true, ..it.entrants[who] };
            }
            Step::Crash(who) if it.entrants[who].is_writing => it.entrants[who].is_writing = false,
            _ => return None,
        }
        Some(it)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        fn each(state: &State, holds: impl Fn(&Entrant, bool, bool) -> bool) -> bool {
            let Some(list) = &state.digest else { return true };
            let in_time = |entrant: &Entrant| entrant.judged_at.is_some_and(|at| at < state.draw_at);
            state
                .entrants
                .iter()
                .enumerate()
                .all(|(who, entrant)| holds(entrant, in_time(entrant), list.contains(&who)))
        }
        vec![
            Property::always("every 202 before drawAt is in the list", |_, state| {
                each(state, |entrant, in_time, is_in| is_in || !(in_time && entrant.was_told_yes))
            }),
            Property::always("nobody who came later is", |_, state| each(state, |_, in_time, is_in| in_time || !is_in)),
            Property::always("the list never changes", |_, state: &State| {
                state.digest.as_ref().is_none_or(|list| Some(list.len()) == state.fence)
            }),
            Property::always("nobody joins who could know the seed", |_, state: &State| !state.joined_knowing_the_seed),
            Property::sometimes("both are drawn", |_, state: &State| {
                state.has_beacon_value && state.digest.as_ref().is_some_and(|list| list.len() == 2)
            }),
        ]
    }
}

#[test]
fn the_fence_holds_in_every_order_of_events() {
    Fence(None).checker().spawn_bfs().join().assert_properties();
}

#[test]
fn each_safeguard_of_the_fence_is_needed() {
    for (safeguard, broken) in [
        (Safeguard::RowLock, "every 202 before drawAt is in the list"),
        (Safeguard::DurableFirst, "every 202 before drawAt is in the list"),
        (Safeguard::RefuseWhenDue, "nobody who came later is"),
        (Safeguard::AskStock, "every 202 before drawAt is in the list"),
        (Safeguard::FixedOnceDue, "every 202 before drawAt is in the list"),
        (Safeguard::FenceOnce, "the list never changes"),
        (Safeguard::DigestFirst, "nobody joins who could know the seed"),
    ] {
        let steps = Fence(Some(safeguard)).checker().spawn_bfs().join().assert_any_discovery(broken).into_actions();
        println!("without {safeguard:?}: {steps:?}");
    }
}
