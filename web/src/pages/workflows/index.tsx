import { lazy, Suspense } from "react";
import { Route, Switch } from "wouter";
import { Loading } from "../../ui/layout";
import { Editor } from "./editor/Editor";
import { Designs } from "./lists/Designs";
import { Runs } from "./lists/Runs";
import { Schedules } from "./lists/Schedules";
import { RUNS, SCHEDULES } from "./paths";

// It alone draws Markdown, which a canvas should not wait for.
const RunPage = lazy(() => import("./run/RunPage"));

export default function WorkflowsPage() {
  return (
    <Suspense fallback={<Loading />}>
      <Switch>
        <Route path="/workflows/edit/:name">
          {({ name }) => <Editor key={name} name={name} />}
        </Route>
        <Route path="/workflows/runs/:id">{({ id }) => <RunPage key={id} id={id} />}</Route>
        <Route path={RUNS} component={Runs} />
        <Route path={SCHEDULES} component={Schedules} />
        <Route component={Designs} />
      </Switch>
    </Suspense>
  );
}
