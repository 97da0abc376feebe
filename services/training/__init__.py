"""From a catalogue to a model."""
