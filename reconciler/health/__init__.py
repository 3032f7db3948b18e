"""An object's verdict, from the object alone."""
