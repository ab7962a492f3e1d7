// node validators.cjs FILE: the issues that Cesium's validator finds in a tileset, or Khronos's in a GLB, as JSON.
const fs = require("fs");

async function issuesOf(path) {
  if (path.endsWith(".glb")) {
    const report = await require("gltf-validator").validateBytes(new Uint8Array(fs.readFileSync(path)));
    return report.issues.messages.map((each) => ({ ...each, severity: ["ERROR", "WARNING"][each.severity] ?? "INFO" }));
  }
  const leaves = (issue) => (issue.causes?.length ? issue.causes.flatMap(leaves) : [issue]);
  const result = await require("3d-tiles-validator").Validators.validateTilesetFile(path);
  return (result.toJson().issues ?? []).flatMap(leaves);
}

const print = console.log;
console.log = console.error;
issuesOf(process.argv[2]).then((issues) => print(JSON.stringify(issues)));
