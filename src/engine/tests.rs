//! The durable context, driven by small flows over an executor that only counts.
