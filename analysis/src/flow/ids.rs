//! Positions in a flow. They are half as wide as `usize`, since a large estate has millions.

use std::ops::{Index, IndexMut};

use super::{Move, Stage};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StageId(pub u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MoveId(pub u32);

impl Index<StageId> for Vec<Stage> {
    type Output = Stage;

    fn index(&self, id: StageId) -> &Stage {
        &self[id.0 as usize]
    }
}

impl IndexMut<StageId> for Vec<Stage> {
    fn index_mut(&mut self, id: StageId) -> &mut Stage {
        &mut self[id.0 as usize]
    }
}

impl Index<MoveId> for Vec<Move> {
    type Output = Move;

    fn index(&self, id: MoveId) -> &Move {
        &self[id.0 as usize]
    }
}
