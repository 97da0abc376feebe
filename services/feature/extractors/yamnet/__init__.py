"""YAMNet, a MobileNet for the 521 AudioSet classes, by Google (Apache-2.0)."""
