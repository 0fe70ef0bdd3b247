// What every screen loads.
import "./forms.js";
import "./stream.js";
