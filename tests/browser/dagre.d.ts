declare const dagre: typeof import("@dagrejs/dagre");
