#!/usr/bin/env node
import "@warrenmq/server/main";
