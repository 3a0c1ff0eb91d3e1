import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/layout.css";
import "./styles/controls.css";
import "./styles/data.css";
import { render } from "preact";
import { App } from "./app.js";

render(<App />, document.body);
