//! A window on an unbounded plane, on which lines join where they meet. What lies outside costs nothing.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use crate::console::glyphs::{self, DOWN, LEFT, RIGHT, UP};

pub struct Plane {
    area: Rect,
    /// The point of the plane at the area's top left.
    origin: (usize, usize),
    /// For each cell, the directions in which lines leave it.
    directions: Vec<u8>,
}

impl Plane {
    pub fn new(area: Rect, origin: (usize, usize)) -> Self {
        Self { area, origin, directions: vec![0; area.area() as usize] }
    }

    /// The part of the screen that shows `width` cells from this point on.
    pub fn place(&self, x: usize, y: usize, width: usize) -> Option<Rect> {
        let (x, y) = self.locate(x, y)?;
        let width = width.min(usize::from(self.area.width) - x) as u16;
        Some(Rect::new(self.area.x + x as u16, self.area.y + y as u16, width, 1))
    }

    pub fn vertical(&mut self, x: usize, top: usize, bottom: usize) {
        for y in top.max(self.origin.1)..=bottom.min(self.origin.1 + usize::from(self.area.height)) {
            if let Some(cell) = self.cell(x, y) {
                *cell |= if y > top { UP } else { 0 } | if y < bottom { DOWN } else { 0 };
            }
        }
    }

    /// It joins what it finds at its ends, and passes behind a vertical line on its way.
    pub fn horizontal(&mut self, left: usize, right: usize, y: usize) {
        for x in left..=right {
            let is_end = x == left || x == right;
            if let Some(cell) = self.cell(x, y).filter(|cell| is_end || **cell != UP | DOWN) {
                *cell |= if x > left { LEFT } else { 0 } | if x < right { RIGHT } else { 0 };
            }
        }
    }

    /// Draws the lines where nothing is written yet.
    pub fn draw(&self, style: Style, buffer: &mut Buffer) {
        for (position, directions) in self.area.positions().zip(&self.directions) {
            if *directions != 0 && buffer[position].symbol() == " " {
                buffer[position].set_symbol(glyphs::line(*directions)).set_style(style);
            }
        }
    }

    fn locate(&self, x: usize, y: usize) -> Option<(usize, usize)> {
        let (x, y) = (x.checked_sub(self.origin.0)?, y.checked_sub(self.origin.1)?);
        (x < usize::from(self.area.width) && y < usize::from(self.area.height)).then_some((x, y))
    }

    fn cell(&mut self, x: usize, y: usize) -> Option<&mut u8> {
        let (x, y) = self.locate(x, y)?;
        self.directions.get_mut(y * usize::from(self.area.width) + x)
    }
}
